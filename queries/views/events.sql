-- What happened, in order?
-- Grain: one row per (seq).
--   seq: the event's place in the run's chain, from 1
--   type: such as ReplyReceived or StrategyPicked
--   path: its place in the experiment
--   payload: its fields as they were stored, in JSON; those at their defaults are left out
select seq, type, path, payload::json as payload
from stored
