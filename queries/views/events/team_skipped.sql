-- On which problems did the openings all agree, so that no strategy was run?
-- Grain: one row per (seq).
select seq, path, place
from log
where type = 'TeamSkipped'
