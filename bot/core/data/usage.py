"""What model requests used."""

from dataclasses import astuple, dataclass

BYTES_PER_TOKEN = 4
"""For estimates, where no provider has counted."""
TOKENS_PER_READ = 2000
"""For forecasts: what an agent fetches when it stops to read more code."""


@dataclass(frozen=True, slots=True)
class Usage:
    """The requests, tokens and cost of some model calls."""

    requests: int = 0
    input_tokens: int = 0
    """All input, cached or not."""
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = 0.0
    """None when a price is not known, which is never taken as zero."""

    @property
    def tokens(self) -> int:
        """The input and output tokens together."""
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.requests + other.requests,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            None if self.cost_usd is None or other.cost_usd is None else self.cost_usd + other.cost_usd,
        )

    def __sub__(self, other: "Usage") -> "Usage":
        return self + Usage(*(value and -value for value in astuple(other)))
