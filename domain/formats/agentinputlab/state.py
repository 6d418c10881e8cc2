"""What an agent can see before it acts."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from ....ledger.format.model import Count, Frozen
from ...common.canonical import digest_of_valid
from .types import Amount, JsonObject, Prose, Spelled


class ContextBlock(Frozen):
    """A passage that the agent is given as context."""

    text: Annotated[Prose, Field(min_length=1)]
    block_id: Prose = ""
    source: Prose = ""
    score: Spelled | None = None
    metadata: JsonObject = {}


class Message(Frozen):
    """One message of the conversation so far."""

    role: Annotated[Prose, Field(pattern=r"\S")]
    content: Prose
    name: Prose | None = None


class AgentBudget(Frozen):
    """The most calls, tokens and money that the agent may use on a task."""

    max_model_calls: Count = 8
    max_retrieval_calls: Count = 8
    max_tool_calls: Count = 8
    max_output_tokens: Count = 4096
    max_context_tokens: Count | None = None
    max_cost_usd: Amount | None = None


class VisibleState(Frozen):
    """A task as it is shown to the agent. This is users' text: keep it out of event bodies."""

    query: Prose = ""
    task_id: Prose = ""
    instruction: Prose = ""
    context: list[ContextBlock] = []
    messages: list[Message] = []
    tool_names: list[Prose] = []
    metadata: JsonObject = {}
    budget: AgentBudget = Field(default_factory=AgentBudget)

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.query.strip() or self.instruction.strip()):
            raise ValueError("a state needs a query or an instruction")
        return self

    @property
    def hash(self) -> str:
        """The digest of the whole state."""
        return digest_of_valid(self.plain())
