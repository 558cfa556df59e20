"""Earlier responses, and the conversations that ended in them."""

from pydantic import BaseModel
from pydantic_core import from_json, to_json

from .._errors import ApiError
from .._events import Json
from .._service import Service
from .._store import Store
from .._text_requests import Message
from .request import Item, to_messages
from .writer import response_id_of


class _History(BaseModel):
    messages: list[Message]


class Memory:
    """An entry is a line of JSON for the response, and one for its whole history, so none depends on another."""

    def __init__(self, service: Service, unstored: Store | None = None) -> None:
        """A WebSocket keeps in `unstored` what asks not to be stored, for as long as it is open."""
        self._service, self._unstored = service, unstored

    def keep(self, response: Json, history: list[Message]) -> None:
        if store := self._service.responses if response["store"] else self._unstored:
            messages = [*history, *to_messages([Item.model_validate(item) for item in response["output"]])]
            entry = to_json(response) + b"\n" + to_json({"messages": messages}, exclude_none=True)
            store.put(response["id"], entry, self._service.limits.store_timeout)

    def response(self, id: str) -> bytes:
        if (entry := self._find(id)) is None:
            raise ApiError(404, f"Response with id '{id[:200]}' not found.")
        return entry.partition(b"\n")[0]

    async def history(self, previous_id: str | None, items: list[Item]) -> list[Message]:
        """That of the previous response, without its instructions, and then the items."""
        earlier: list[Message] = []
        if previous_id:
            if (entry := self._find(previous_id)) is None:
                message = f"Previous response with id '{previous_id[:200]}' not found."
                raise ApiError(400, message, param="previous_response_id", code="previous_response_not_found")
            earlier = (
                await self._service.json_bodies.read(entry.partition(b"\n")[2], _History.model_validate)
            ).messages
        return earlier + _History.model_validate({"messages": to_messages(self._resolved(items))}).messages

    def _resolved(self, items: list[Item]) -> list[Item]:
        stored: dict[str, Item] = {}
        for id in filter(None, (item.reference for item in items)):
            if id not in stored and (entry := self._find(response_id_of(id))):
                output = from_json(entry[: entry.index(b"\n")])["output"]
                stored |= {each["id"]: Item.model_validate(each) for each in output}
            if id not in stored:
                raise ApiError(404, f"Item with id '{id[:200]}' not found.", param="input")
        return [stored[item.reference] if item.reference else item for item in items]

    def _find(self, id: str) -> bytes | None:
        return self._service.responses.get(id) or (self._unstored.get(id) if self._unstored else None)
