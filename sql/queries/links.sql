-- What all methods need linked: libraries, then kernels of one's own, then backends.

SELECT DISTINCT kind, name FROM et_links ORDER BY kind DESC, name;
