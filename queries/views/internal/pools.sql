-- Every certificate with the judge's view of it, but not its text.
-- Grain: one row per (benchmark, problem, repeat, method, pool, rank).
-- A method may have several pools on a problem. The `final` one gave its answer. If none did, the
-- one that was judged last is final.
with reviewed as (
    select place, unnest(reviews, max_depth := 2) from pool_judged
),
judged as (
    select
        place, chosen as winner, decided_by,
        1 = row_number() over (
            partition by place.benchmark, place.problem, place.repeat, place.method
            order by chosen in (select turn from answer_given) desc nulls last, seq desc
        ) as final
    from pool_judged
)
select
    candidates.* exclude (place),
    if(decided_by is null, null, turn is not distinct from winner) as chosen,
    decided_by, coalesce(final, place.pool is null) as final, position, "check" as review, defects
from candidates
left join judged using (place)
left join reviewed using (place, turn)
