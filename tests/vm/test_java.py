"""Java on the oldest kernel that has user stacks, and on arm64."""
import pytest

from jdks import assert_deadlock, assert_kinds, stacks_in
from reports import Report
from staging import on


@on("java", "arm64-java")
@pytest.mark.parametrize("flags", ["-Xint", "-Xbatch -XX:TieredStopAtLevel=1 -XX:Tier3InvocationThreshold=50"])
def test_each_kind_of_lock_and_an_older_deadlock(guest, flags):
    text, *printed = guest.sh(f"""
        rm -f in; mkfifo in; java {flags} -cp /java Stages hot <in >printed & exec 3>in
        echo 'echo $1 >in; until [ $(grep -c ^done printed) = $2 ]; do sleep 0.5; done; sleep 2' >scene
        sh scene deadlock 2
        lockstat -Y user -v --by thread,lock,type,stack,holder --format json -a sh scene kinds 3
        kill $!; grep -v ^done printed""").splitlines()
    assert_kinds(Report(text), stacks_in(printed))
    assert_deadlock(Report(text))
