-- Which runs belong to a sweep? Any other run has no row.
-- Grain: one row per ().
--   sweep: the sweep's name
--   seed: this run's seed
--   settings: the swept keys and this run's values, as JSON
select sweep, (experiment->>'seed')::bigint as seed, settings::json as settings
from head
cross join setup
where sweep is not null
