-- When was the run resumed, and with which settings?
-- Grain: one row per (seq).
with stored as (
    select seq, path, unnest(from_json(payload, '{
        "experiment": "json", "prices": "json", "versions": "json", "at": "bigint", "reuse": "boolean",
        "revisions": "map(varchar, varchar)",
        "parent": {"name": "varchar", "seq": "bigint", "digest": "varchar", "reusable": ["varchar"],
            "edited": ["varchar"], "redone": ["varchar"]}
    }'))
    from log
    where type = 'RunResumed'
)
select * replace (
    coalesce(reuse, false) as reuse
)
from stored
