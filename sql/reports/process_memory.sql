-- The resident memory that a system trace measured in the app's process, beside the prediction.
--
-- Compare `growth_bytes` with `predicted_bytes`. The growth also has what the app took meanwhile, such as copies of
-- inputs and results, and lacks what was allocated but never written.
-- @needs nothing
-- @question fit 20
-- @example tests/samples/system/classifier.pte tests/samples/system/classifier.etdump tests/samples/system/classifier.sections.perfetto-trace --target x86-avx2 --app python
-- @predicted
-- @empty This report needs an ETDump, and a system trace that polled linux.process_stats while it was recorded.
-- @column kind `anon` is the heap and `file` the mapped files; with `shmem` they are the `total`. `swap` is not resident.
-- @column before_bytes The least in the second before the dump's first event. Empty if the trace began later.
-- @column peak_bytes The most that was measured from that event to the last run's end.
-- @column growth_bytes The difference.
-- @column predicted_bytes The predicted peak. For `file` it is the mapped pages, which are resident once they are read.

INCLUDE PERFETTO MODULE executorch.system_memory;

SELECT kind, before_bytes, peak_bytes, growth_bytes, predicted_bytes FROM et_process_memory;
