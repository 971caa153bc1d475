"""The cloud providers through which claude can reach a model."""

from typing import NamedTuple


class Provider(NamedTuple):
    name: str
    variables: tuple[str, ...]
    """The globs of the variables with which claude logs in there."""


_AWS = ("AWS_*",)
_GOOGLE = ("GOOGLE_*", "GCLOUD_PROJECT", "CLOUD_ML_REGION", "VERTEX_*")

PROVIDERS = {
    "CLAUDE_CODE_USE_BEDROCK": Provider("Amazon Bedrock", _AWS),
    "CLAUDE_CODE_USE_MANTLE": Provider("Amazon Bedrock", _AWS),
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": Provider("AWS", _AWS),
    "CLAUDE_CODE_USE_VERTEX": Provider("Google Vertex AI", _GOOGLE),
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD": Provider("Google Cloud", _GOOGLE),
    "CLAUDE_CODE_USE_FOUNDRY": Provider("Microsoft Foundry", ("AZURE_*",)),
}
"""Each provider, by the variable that chooses it."""
