-- Every answered call, with its place and usage. A turn that uses tools has several.
-- Grain: one row per (path).
select
    seq, path,
    place.split, place.benchmark, place.problem, place.repeat, place.method, place.strategy,
    place.pool, place.kind, if(place.kind = 'opening', 0, place.phase) as phase, place.round,
    place.seat, place.repair,
    stage, member, "at", finish, detail, input_tokens, cached_tokens, output_tokens,
    reasoning_tokens, cost_usd, latency_ms, served_by, temperature_dropped, reused, reused_from,
    edited, tool_calls, follows, text_ids[1] as text_id, text_ids[2] as reasoning_id,
    text_ids[3:2 + tool_calls] as call_ids
from reply_received
