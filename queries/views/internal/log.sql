-- The events in today's shapes, with the defaults of each place filled in. The typed views read it.
-- Grain: one row per (seq, path).
-- `stored` is one slice of a run. An event that upcasting added shares the `seq` of its source.
with placed as (
    select *, from_json(if(payload like '%"place":%', payload, null), '{"place": {
        "split": "varchar", "benchmark": "varchar", "problem": "varchar", "repeat": "integer",
        "method": "varchar", "strategy": "varchar", "pool": "varchar", "phase": "integer",
        "round": "integer", "seat": "integer", "kind": "varchar", "repair": "boolean"
    }}').place as place
    from stored
)
select * replace (
    if(place is null, null, struct_update(
        place,
        split := coalesce(place.split, 'test'),
        repeat := coalesce(place.repeat, 0),
        kind := coalesce(place.kind, 'turn'),
        repair := coalesce(place.repair, false)
    )) as place
)
from placed
