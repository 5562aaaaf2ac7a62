"""The environment of a user's program that `sat` starts."""

import os
from collections.abc import Sequence

from sat.core.secrets import Scrubber
from sat.providers.catalog import PROVIDERS
from sat.providers.model import Model
from sat.providers.preflight import secret_headers, secrets_of


def without_model_keys(models: Sequence[Model]) -> dict[str, str]:
    """This process's variables. With a model's key, a program could spend past the budget."""
    keys = Scrubber(secrets_of(models))
    withheld = {variable for model in models for variable in secret_headers(model).values()}
    withheld |= {provider.key_variable or "" for provider in PROVIDERS.values()} | {"SAT_SERVE_KEY"}
    return {
        name: value
        for name, value in os.environ.items()
        if name not in withheld and not keys.finds_key_in(value)
    }
