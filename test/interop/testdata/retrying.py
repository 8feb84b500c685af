"""Gets a URL with urllib3's usual Retry. Prints the last status, the seconds slept, and the body."""
import sys
import time

import urllib3

slept = 0
sleep = time.sleep


def counted_sleep(seconds):
    global slept
    slept += seconds
    sleep(seconds)


time.sleep = counted_sleep
response = urllib3.PoolManager().request("GET", sys.argv[1], timeout=10, retries=urllib3.Retry(total=3, raise_on_status=False))
print(response.status, round(slept), response.data.decode())
