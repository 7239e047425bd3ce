"""All that we take from Inspect's private modules, in one place to check on an upgrade."""

from inspect_ai._util.dotenv import init_dotenv
from inspect_ai._util.error import PrerequisiteError
from inspect_ai.model._generate_config import active_generate_config

__all__ = ["PrerequisiteError", "active_generate_config", "init_dotenv"]
