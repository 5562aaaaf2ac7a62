-- Which models took part?
-- Grain: one row per (member).
--   member: the name in the experiment file
--   agent: its seat in the team, from 0; null for a model outside the team
--   model: the provider's name for the model
--   provider: the provider; null for a compatible server that has only a `base_url`
--   lead: whether it leads the team
with listed as (
    select unnest(experiment->'$.team[*]') as entry from setup
    union all
    select unnest(experiment->'$.models[*]') from setup
)
select
    entry->>'name' as member,
    list_position((select team from setup), member) - 1 as agent,
    entry->>'model' as model,
    entry->>'provider' as provider,
    member in (select lead_chosen.member from lead_chosen) as lead
from listed
