-- What does the vote that costs as much as a method score on each problem?
-- Grain: one row per (benchmark, problem, method).
-- The real vote breaks a tie at random, so here a tie counts as its expected value. A vote of all
-- the samples is the real one. If any vote on a benchmark cannot be worked out, none has a score.
with answer_groups as (
    select
        benchmark, problem, method, repeat,
        count(answer_group) as votes,
        if(count(correct) = count(*), avg(correct::integer), null) as score,
        votes = max(votes) over (partition by benchmark, problem, method, repeat) as leads
    from equal_budgets
    join samples using (benchmark, problem)
    where number <= k
    group by benchmark, problem, method, repeat, answer_group
),
by_repeat as (
    select benchmark, problem, method, if(count(score) = count(*), avg(score), null) as score
    from answer_groups
    where leads
    group by benchmark, problem, method, repeat
),
worked_out as (
    select benchmark, problem, method, if(count(score) = count(*), avg(score), null) as score
    from by_repeat
    group by benchmark, problem, method
),
held as (
    select benchmark, problem, score, repeats from scores where method = 'self_consistency'
),
formats as (
    select benchmark, id as problem, answer_format from problem_added
),
votes as (
    select
        benchmark, problem, method, repeats,
        case
            when k = samples then held.score
            -- Open responses cannot be counted: only the judge could choose among them.
            when k = 1 or answer_format != 'open' then worked_out.score
        end as score
    from equal_budgets
    join held using (benchmark, problem)
    join formats using (benchmark, problem)
    left join worked_out using (benchmark, problem, method)
)
select * from votes qualify bool_and(score is not null) over (partition by benchmark, method)
