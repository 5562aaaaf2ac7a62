-- Does the judge favour a position? Only pools that its verdict decided are counted.
-- Grain: one row per (position).
--   position: a certificate's place among those shown, from 1
--   shown: how many verdicts had a certificate there
--   chosen: how many verdicts picked that certificate
--   correct: how many of the certificates shown there were right
--   chosen_rate: chosen divided by shown
--   expected_rate: the rate to expect from a judge that ignores position
with seen as (
    select
        position, chosen, correct,
        1 / count(*) over (partition by benchmark, problem, repeat, method, pool) as fair_share
    from pools
    where decided_by = 'verdict' and position is not null
)
select
    position,
    count(*) as shown,
    count(*) filter (seen.chosen) as chosen,
    count(*) filter (seen.correct) as correct,
    avg(seen.chosen::integer) as chosen_rate,
    avg(fair_share) as expected_rate
from seen
group by position
order by position
