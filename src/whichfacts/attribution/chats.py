"""A prompt as the messages that a model is sent."""

from inspect_ai.model import ChatMessage, ChatMessageSystem, ChatMessageUser

from whichfacts.core.prompts import messages


def chat(prompt: str) -> list[ChatMessage]:
    """A trace's system message, if it has one, and then the user's."""
    system, user = messages(prompt)
    opening: list[ChatMessage] = [ChatMessageSystem(content=system)] if system else []
    return [*opening, ChatMessageUser(content=user)]
