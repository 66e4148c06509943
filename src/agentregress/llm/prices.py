"""What tokens cost: `scoring.prices`, else the list that ships inside genai-prices. Nothing is fetched."""

from contextlib import suppress

from agentregress.config.scoring import Price
from agentregress.llm.calls import Request, Tokens
from agentregress.llm.endpoints import Routes

CACHE_WRITE = 1.25  # times the input price, at Anthropic
BATCH = 0.5
_NOT_YET_LISTED = {
    "claude-sonnet-5-6": Price(input=2, output=10, cached_input=0.2),
    "claude-opus-5-6": Price(input=4, output=20, cached_input=0.4),
}


class Prices:
    """Looks up what tokens cost. Amounts are in dollars, and None where the price is unknown."""

    def __init__(self, configured: dict[str, Price], routes: Routes) -> None:
        self._configured, self._routes = configured, routes

    def cost(self, model: str, tokens: Tokens, batch: bool = False) -> float | None:
        dollars = None if model in self._configured else self._listed(model, tokens)
        if dollars is None and (price := self._configured.get(model) or _NOT_YET_LISTED.get(model)):
            dollars = _at(price, tokens)
        return dollars * BATCH if batch and dollars else dollars

    def worst_case(self, request: Request, batch: bool = False) -> float | None:
        prompt = request.most_input_tokens
        written = prompt if self._routes.endpoint(request.model).dialect == "anthropic" else 0
        return self.cost(request.model, Tokens(prompt, request.max_tokens, cache_write=written), batch)

    def _listed(self, model: str, tokens: Tokens) -> float | None:
        from genai_prices import Usage, calc_price

        endpoint = self._routes.endpoint(model)
        usage = Usage(
            input_tokens=tokens.input,
            output_tokens=tokens.output,
            cache_read_tokens=tokens.cache_read,
            cache_write_tokens=tokens.cache_write,
        )
        if not endpoint.cloud:
            with suppress(LookupError, ValueError):
                return float(calc_price(usage, model, provider_api_url=endpoint.url).total_price)
        seller = endpoint.cloud.price_list if endpoint.cloud else endpoint.provider  # also behind a gateway
        with suppress(LookupError, ValueError):
            return float(calc_price(usage, model, provider_id=seller).total_price)
        return None


def _at(price: Price, tokens: Tokens) -> float:
    fresh = tokens.input - tokens.cache_read + tokens.cache_write * (CACHE_WRITE - 1)
    cached_price = price.input if price.cached_input is None else price.cached_input
    return (fresh * price.input + tokens.cache_read * cached_price + tokens.output * price.output) / 1e6
