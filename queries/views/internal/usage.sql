-- The calls of each kind on each problem, and what they used in all.
-- Grain: one row per (split, benchmark, problem, repeat, method, stage, member, kind, repair, finish, served_by).
select
    split, benchmark, problem, repeat, method, stage, member,
    if(seat is null, kind, 'turn') as kind, repair, finish, served_by,
    count(*) as calls,
    count(*) filter (tool_calls > 0 and seat is not null) as calls_for_tools,
    sum(input_tokens)::bigint as input_tokens,
    sum(cached_tokens)::bigint as cached_tokens,
    sum(output_tokens)::bigint as output_tokens,
    fsum(cost_usd) as known_usd,
    count(*) filter (cost_usd is null) as unknown_cost_calls
from received
group by all
