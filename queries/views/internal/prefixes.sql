-- Which problems does each method's figure cover?
-- Grain: one row per (benchmark, problem, method, repeat).
-- Hard problems take longer, so those that a stopped run happens to have answered are no fair
-- sample. A figure covers the longest prefix of the seeded order in which every problem is either
-- answered or `faulted`, and at most a fifth are faulted. Served questions are all counted.
with ordered as (
    select
        benchmark, id as problem, repeat::integer as repeat,
        row_number() over (order by repeat, seq) as position
    from problem_added, (select unnest(range(repeats)) as repeat from setup)
    where split = 'test'
),
named as (
    select unnest(methods || ['member:' || member for member in team]) as method from setup
),
deferred as (
    select seq, place.benchmark, place.problem, place.repeat, place.method from answer_deferred
),
still_deferred as (
    select distinct benchmark, problem, named.method, repeat
    from deferred
    join named on deferred.method in (named.method, 'opening')
    where not exists (
        from received as later
        where (later.benchmark, later.problem, later.repeat, later.method)
            = (deferred.benchmark, deferred.problem, deferred.repeat, deferred.method)
            and later.seq > deferred.seq
    )
),
settled as (
    select benchmark, problem, method, repeat, false as faulted from given
    union all
    select *, true from still_deferred anti join given using (benchmark, problem, method, repeat)
),
running_totals as (
    select *, count(*) over so_far = position and 5 * countif(faulted) over so_far <= position as fair
    from settled
    join ordered using (benchmark, problem, repeat)
    window so_far as (partition by method order by position)
)
select benchmark, problem, method, repeat, faulted
from running_totals
qualify position <= max(position) filter (fair) over (partition by method)
    or (select run_kind = 'questions' from setup)
