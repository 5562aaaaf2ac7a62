-- Which attempts went out? Each of `messages` is a role and how many parts it takes.
-- Grain: one row per (seq).
-- `kinds` and `quoted` go by a part's index, from 0.
with stored as (
    select seq, path, text_ids, unnest(from_json(payload, '{
        "member": "varchar", "messages": [["varchar"]], "kinds": "map(integer, varchar)",
        "quoted": "map(integer, integer)", "tools": "integer", "options": "json",
        "temperature": "double", "max_tokens": "bigint", "schema_name": "varchar",
        "reserved_usd": "double", "at": "bigint", "batched": "json"
    }'))
    from log
    where type = 'RequestSent'
)
select * replace (coalesce(tools, 0) as tools)
from stored
