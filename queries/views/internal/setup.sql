-- What was the run started with?
-- Grain: one row per ().
select
    (payload->'experiment') as experiment,
    (payload->>'$.parent.name') as parent,
    (payload->>'at')::bigint as started_at,
    (payload->'test_sizes')::map(varchar, bigint) as test_sizes,
    (payload->>'$.experiment.evaluate.repeats')::integer as repeats,
    (payload->>'$.experiment.evaluate.methods[*]') as methods,
    (payload->>'$.experiment.evaluate.openings') as openings,
    (payload->>'$.experiment.team[*].name') as team,
    (payload->>'$.experiment.demonstrability.min_eligible')::integer as min_eligible
from log
where seq = 1
