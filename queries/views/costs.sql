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
-- On an unfinished run, a method is charged only for the answers that its accuracy counts.
with counted as (
    select benchmark, problem, repeat, method from answers where counted
),
borrowed as (
    select usage.* replace (counted.method as method)
    from usage
    join counted using (benchmark, problem, repeat)
    left join oracle using (benchmark)
    cross join setup
    where usage.method = 'opening' and case openings_by_method[counted.method]
        when 'all' then true
        when 'best' then member = best_member
    end
),
own as (
    select * replace (
        case
            when stage in ('grading', 'labelling') then stage
            when split = 'train' then 'learning'
            when method = 'opening' then 'member:' || member
            else method
        end as method
    )
    from usage
),
charged as (
    select * from own where method in ('learning', 'grading', 'panel', 'labelling')
    union all
    select * from own semi join counted using (benchmark, problem, repeat, method)
    union all
    select * from borrowed
),
totals as (
    select
        benchmark, method,
        sum(calls)::bigint as calls,
        sum(input_tokens)::bigint as input_tokens,
        sum(cached_tokens)::bigint as cached_tokens,
        sum(output_tokens)::bigint as output_tokens,
        fsum(known_usd) as known_usd,
        sum(unknown_cost_calls)::bigint as unknown_cost_calls
    from charged
    group by benchmark, method
)
select
    benchmark, method, calls, input_tokens, cached_tokens, output_tokens,
    if(unknown_cost_calls > 0 and known_usd = 0, null, known_usd) as cost_usd,
    unknown_cost_calls
from totals
order by benchmark, method
