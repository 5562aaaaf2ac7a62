-- How many samples of `self_consistency` does each method's cost pay for?
-- Grain: one row per (benchmark, problem, method).
-- It has the problems on which both gave every repeat. All but `problem` and `method_score` are
-- the same for a whole benchmark and method, since the costs are compared in total.
with complete as (
    select benchmark, problem, method, score as method_score
    from scores, setup
    where scores.repeats = setup.repeats and list_contains(methods, method)
),
paired as (
    select * from complete
    semi join (from complete where method = 'self_consistency') using (benchmark, problem)
),
spent as (
    select
        benchmark, method,
        count(distinct problem) * (select repeats from setup) as answers,
        if(max(unknown_cost_calls) > 0, null, coalesce(fsum(known_usd), 0)) as usd,
        if(not bool_and(tokens_known), null, coalesce(sum(input_tokens + output_tokens), 0)) as tokens,
        coalesce(sum(calls), 0) as calls
    from paired
    left join charges using (benchmark, problem, method)
    group by benchmark, method
),
by_sample as (
    select
        benchmark, method, number,
        if(count(usd) = count(*), fsum(usd), null) as usd,
        if(count(tokens) = count(*), sum(tokens), null) as tokens,
        sum(calls) as calls
    from paired
    join samples using (benchmark, problem)
    group by benchmark, method, number
),
units as (
    select
        benchmark, method,
        case
            when count(by_sample.usd) = count(*) and max(by_sample.usd + spent.usd) > 0 then 'usd'
            when count(by_sample.tokens + spent.tokens) = count(*) and max(by_sample.tokens) > 0 then 'tokens'
            else 'calls'
        end as unit
    from by_sample
    join spent using (benchmark, method)
    group by benchmark, method
),
running_totals as (
    select
        benchmark, method, unit, number,
        case unit when 'usd' then spent.usd when 'tokens' then spent.tokens else spent.calls end
            / answers as cost,
        sum(
            case unit when 'usd' then by_sample.usd when 'tokens' then by_sample.tokens else by_sample.calls end
        ) over (partition by benchmark, method order by number) / answers as vote_cost
    from by_sample
    join spent using (benchmark, method)
    join units using (benchmark, method)
),
budgets as (
    -- Equal sums of dollars may differ in their last digits.
    select
        benchmark, method, unit, cost,
        count(*) as samples,
        count(*) filter (vote_cost <= cost * (1 + 1e-9)) as k,
        max(vote_cost) filter (vote_cost <= cost * (1 + 1e-9)) as k_cost,
        cost > max(vote_cost) * (1 + 1e-9) as costs_more
    from running_totals
    group by benchmark, method, unit, cost
)
select * from paired join budgets using (benchmark, method)
