-- What would each method have cost alone? Shared openings and reused calls count in full.
-- Grain: one row per (benchmark, method).
--   benchmark: the benchmark's name
--   method: a method or member:NAME; `learning`, `grading`, `panel` and `labelling` stand apart
--   calls: answered calls
--   input_tokens: cached ones included
--   cached_tokens: input read from the provider's cache
--   output_tokens: reasoning included
--   cost_usd: the known cost; null if nothing is known
--   unknown_cost_calls: calls whose cost is unknown
-- On a stopped run, a method is charged only for the answers that its accuracy counts.
-- A method of your own is charged only for the openings that it read.
with totals as (
    select
        benchmark, method,
        sum(calls)::bigint as calls,
        sum(input_tokens)::bigint as input_tokens,
        sum(cached_tokens)::bigint as cached_tokens,
        sum(output_tokens)::bigint as output_tokens,
        fsum(known_usd) as known_usd,
        sum(unknown_cost_calls)::bigint as unknown_cost_calls
    from charges
    group by benchmark, method
)
select
    benchmark, method, calls, input_tokens, cached_tokens, output_tokens,
    if(unknown_cost_calls > 0 and known_usd = 0, null, known_usd) as cost_usd,
    unknown_cost_calls
from totals
order by benchmark, method
