<?xml version="1.0" encoding="utf-8"?>
<testsuites name="looppool">
  <testsuite name="write" timestamp="2026-12-25T13:05:19" time="0.578" tests="3" failures="0" errors="1" skipped="1">
    <properties>
      <property name="run" value="20261225-130519-16010" />
      <property name="outcome" value="interrupted" />
    </properties>
    <testcase classname="write" name="write[a]" time="0.304">
      <properties>
        <property name="outcome" value="completed" />
        <property name="path" value="drafter polisher" />
        <property name="cost_usd" value="0.02" />
        <property name="tokens" value="2000" />
        <property name="branch" value="looppool/20261225-130519-16010/write-a-daf7c17e" />
        <property name="merged" value="true" />
      </properties>
      <system-out>1. drafter (0s, $0.01) next -&gt; polisher
2. polisher (0.1s, $0.01) next -&gt; complete
completed: Polished a.</system-out>
    </testcase>
    <testcase classname="write" name="write[b]" time="0.155">
      <properties>
        <property name="outcome" value="interrupted" />
        <property name="path" value="drafter" />
        <property name="cost_usd" value="0.01" />
        <property name="tokens" value="1000" />
        <property name="branch" value="looppool/20261225-130519-16010/write-b-2b704d76" />
        <property name="merged" value="false" />
        <property name="unpriced_spawns" value="1" />
      </properties>
      <error message="interrupted: the runner died" type="interrupted">the runner died</error>
      <system-out>1. drafter (0s, $0.01) next -&gt; polisher
2. polisher (0s, cost unknown) no result
interrupted: the runner died</system-out>
    </testcase>
    <testcase classname="write" name="write[c]" time="0.000">
      <skipped message="not started" type="pending" />
    </testcase>
  </testsuite>
</testsuites>
