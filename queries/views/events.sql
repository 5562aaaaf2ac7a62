-- What happened, in order?
-- Grain: one row per (seq).
--   seq: the event's number in its run, from 1
--   type: such as ReplyReceived or StrategyPicked
--   path: the name of its step
--   payload: its fields as they were stored, in JSON. A field with its default value is left out
select seq, type, path, payload::json as payload
from stored
