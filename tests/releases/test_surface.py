from django.core.management import call_command

from tests.releases.surface import ROOT, current_surface, read_settings, recorded_surface


def test_no_public_name_disappears_and_every_new_one_is_recorded():
    current, recorded = current_surface(), recorded_surface()
    assert sorted(recorded - current) == [], "programs rely on these: add, but never rename or remove"
    assert sorted(current - recorded) == [], "record them: python -m tests.releases.surface"


def test_every_setting_is_documented():
    text = "".join(path.read_text() for path in (ROOT / "docs").rglob("*.md"))
    assert sorted(name for name in read_settings() if f"`{name}`" not in text) == []


def test_the_migrations_match_the_models(db):
    call_command("makemigrations", check=True, dry_run=True)
