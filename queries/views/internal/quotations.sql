-- The parts of each request, and the seats of the teammates that they quote.
-- Grain: one row per (seq).
-- Runs from before format 3 did not record the seats. Working them out is slow, so it is done for
-- this view and not for `request_sent`.
select seq, path, messages, text_ids, quoted
from request_sent
