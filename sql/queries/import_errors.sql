-- Signs that the trace processor dropped part of the trace.

SELECT name || '=' || value AS error
FROM stats
WHERE value > 0 AND (
  severity IN ('error', 'data_loss')
  OR name IN ('track_event_parser_errors', 'track_event_tokenizer_errors', 'tokenizer_skipped_packets')
);
