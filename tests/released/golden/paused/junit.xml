<?xml version="1.0" encoding="utf-8"?>
<testsuites name="looppool">
  <testsuite name="p" timestamp="2026-12-25T09:07:07" time="0.820" tests="1" failures="0" errors="0" skipped="1">
    <properties>
      <property name="run" value="20261225-090707-504a1" />
      <property name="outcome" value="paused" />
    </properties>
    <testcase classname="p" name="p" time="0.811">
      <properties>
        <property name="outcome" value="paused" />
        <property name="path" value="worker worker left right panel gate" />
        <property name="cost_usd" value="0.75" />
        <property name="tokens" value="1010" />
        <property name="unpriced_spawns" value="1" />
      </properties>
      <skipped message="paused: Sure? (answer with `looppool resume --approve` or `--reject`)" type="paused">Sure?
(answer with `looppool resume --approve` or `--reject`)</skipped>
      <system-out>1. worker (0s, cost unknown) failed: Overloaded
2. worker (0s, $0.25) next -&gt; panel
3. panel (0s) pass -&gt; gate
4. left (0s, $0.50) next -&gt; complete
5. right (0s) pass -&gt; complete
6. gate (0s) cut off: nobody is there to answer
7. gate (0s) cut off: nobody is there to answer
8. gate (0s) pass -&gt; last
9. last (0s) cut off: nobody is there to answer
paused: Sure?
(answer with `looppool resume --approve` or `--reject`)</system-out>
    </testcase>
  </testsuite>
</testsuites>
