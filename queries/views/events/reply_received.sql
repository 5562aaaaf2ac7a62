-- Which replies came?
-- Grain: one row per (seq).
with stored as (
    select seq, path, place, text_ids, unnest(from_json(payload, '{
        "inputs": "varchar", "schema_hash": "varchar", "stage": "varchar", "member": "varchar",
        "at": "bigint", "finish": "varchar", "detail": "varchar", "input_tokens": "bigint",
        "cached_tokens": "bigint", "cache_write_tokens": "bigint", "output_tokens": "bigint",
        "reasoning_tokens": "bigint", "cost_usd": "double", "latency_ms": "bigint",
        "served_by": "varchar", "request_id": "varchar", "system_fingerprint": "varchar",
        "temperature_dropped": "boolean", "reused": "boolean", "reused_from": "varchar",
        "edited": "boolean", "tool_calls": "integer", "follows": "varchar"
    }'))
    from log
    where type = 'ReplyReceived'
)
select * replace (
    coalesce(finish, 'stop') as finish,
    coalesce(latency_ms, 0) as latency_ms,
    coalesce(temperature_dropped, false) as temperature_dropped,
    coalesce(reused, false) as reused,
    coalesce(edited, false) as edited,
    coalesce(tool_calls, 0) as tool_calls
)
from stored
