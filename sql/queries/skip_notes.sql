-- The notes about something in a file that the trace's writer skipped.

SELECT string_value AS note FROM _et_coverage WHERE field = 'et_coverage.skip_notes';
