-- Which tools did members call? The texts are the arguments and the result.
-- Grain: one row per (seq).
with stored as (
    select seq, path, place, text_ids, unnest(from_json(payload, '{
        "inputs": "varchar", "member": "varchar", "tool": "varchar", "follows": "varchar",
        "reply": "varchar", "position": "integer", "is_error": "boolean", "revision": "varchar",
        "reused": "boolean"
    }'))
    from log
    where type = 'ToolCalled'
)
select * replace (coalesce(is_error, false) as is_error, coalesce(reused, false) as reused)
from stored
