-- Which calls is each method charged for? A shared opening is charged to every method that uses it.
-- Grain: one row per (benchmark, problem, repeat, method).
-- On a stopped run, a method is charged only for the answers that its accuracy counts.
with counted as (
    select benchmark, problem, repeat, method from answers where counted
),
readers as (
    select place.benchmark, place.problem, place.repeat, place.method, openings_read from answer_given
),
shared as (
    select usage.* replace (counted.method as method)
    from counted
    join readers using (benchmark, problem, repeat, method)
    join usage using (benchmark, problem, repeat)
    left join oracle using (benchmark)
    cross join setup
    where usage.method = 'opening' and case openings_by_method[counted.method]
        when 'all' then true
        when 'best' then member = best_member
        when 'read' then coalesce(list_contains(openings_read, member), true)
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
    union all by name
    select * from shared
)
select
    benchmark, problem, repeat, method,
    sum(calls)::bigint as calls,
    sum(input_tokens)::bigint as input_tokens,
    sum(cached_tokens)::bigint as cached_tokens,
    sum(output_tokens)::bigint as output_tokens,
    count(input_tokens + output_tokens) = count(*) as tokens_known,
    fsum(known_usd) as known_usd,
    sum(unknown_cost_calls)::bigint as unknown_cost_calls
from charged
group by benchmark, problem, repeat, method
