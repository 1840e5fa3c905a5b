"""Model validation, the final check of `verify` and `install`."""

from haulsense_bundle.contents import Bundle


def validate_models(bundle: Bundle) -> int:
    """Load and self-test the models in `bundle`, and return its release number."""
    # Lazy import: the inference runtime is loaded only after the signature and format checks pass.
    from haulsense.engine.model_loading import load_models

    return load_models(bundle).release
