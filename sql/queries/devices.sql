-- Each device of a profile that did some work, busiest first.

SELECT device, launches, busy_time, elapsed_time FROM et_devices ORDER BY busy_time DESC, device;
