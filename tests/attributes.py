"""Constructs and copies the plain classes that have default attributes and no constructor."""


def get_attributes(instance):
    return {name: getattr(instance, name) for name in dir(instance) if not name.startswith("_")}


def build_instance(instance_type, **attributes):
    """Raise AttributeError for an unknown name, which the code under test would otherwise ignore."""
    instance = instance_type()
    for name, value in attributes.items():
        if not hasattr(instance, name):
            raise AttributeError(f"{instance_type.__name__} has no attribute {name!r}")
        setattr(instance, name, value)
    return instance


def replace_attributes(instance, **attributes):
    """Return a copy of `instance` with `attributes` replaced."""
    return build_instance(type(instance), **get_attributes(instance) | attributes)
