import pytest
from msgspec import Raw

from capacity.kube.live.wire import position_of


@pytest.mark.parametrize(
    ("text", "want"),
    [
        pytest.param('{"kind":"Pod","metadata":{"name":"a","resourceVersion":"7"}}', 7, id="leading"),
        pytest.param(
            '{"metadata":{"labels":{"resourceVersion":"1"},"resourceVersion":"7"}}', 7, id="after-a-label"
        ),
        pytest.param(
            '{"spec":{"metadata":{"resourceVersion":"1"}},"metadata":{"resourceVersion":"7"}}', 7, id="nested"
        ),
        pytest.param('{"metadata":{"name":"a"},"resourceVersion":"1"}', None, id="outside-the-metadata"),
        pytest.param('{"metadata":{"resourceVersion":"7a"}}', None, id="not-a-number"),
    ],
)
def test_an_object_has_the_version_in_its_own_metadata(text, want):
    assert position_of(Raw(text)) == want
