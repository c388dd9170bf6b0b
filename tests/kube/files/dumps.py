import yaml


def as_list(items, kind="List", **metadata):
    """In kubectl's order: `kind` comes after the items."""
    return {"apiVersion": "v1", "items": items, "kind": kind, "metadata": metadata}


def as_yaml(*documents, **options):
    return yaml.dump_all(documents, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper), **options)


def without_kind(written):
    return {key: value for key, value in written.items() if key not in ("kind", "apiVersion")}


def listing(dump, kind="Pod"):
    (found,) = (each for each in dump.snapshot.listings if each.kind == kind)
    return found


def names(dump, kind="Pod"):
    return sorted(item.name for item in listing(dump, kind).items)


def objects(dump):
    return {(each.kind, item.uid): item for each in dump.snapshot.listings for item in each.items}
