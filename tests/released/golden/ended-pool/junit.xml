<?xml version="1.0" encoding="utf-8"?>
<testsuites name="looppool">
  <testsuite name="pool" timestamp="2026-12-25T09:07:07" time="0.179" tests="2" failures="0" errors="1" skipped="0">
    <properties>
      <property name="run" value="20261225-090707-281d8" />
      <property name="outcome" value="failed" />
    </properties>
    <testcase classname="pool" name="pool[a]" time="0.092">
      <properties>
        <property name="outcome" value="completed" />
        <property name="path" value="work" />
        <property name="cost_usd" value="0.0" />
        <property name="tokens" value="0" />
        <property name="branch" value="looppool/20261225-090707-281d8/pool-a-b0c4b39f" />
        <property name="merged" value="true" />
      </properties>
      <system-out>1. work (0s) pass -&gt; complete
completed: work: pass</system-out>
    </testcase>
    <testcase classname="pool" name="pool[b]" time="0.072">
      <properties>
        <property name="outcome" value="failed" />
        <property name="path" value="work" />
        <property name="cost_usd" value="0.0" />
        <property name="tokens" value="0" />
        <property name="branch" value="looppool/20261225-090707-281d8/pool-b-fc152375" />
        <property name="merged" value="false" />
      </properties>
      <error message="failed: workspace.verify failed, exit code 1 (the work is on branch looppool/20261225-090707-281d8/pool-b-fc152375; `looppool resume` tries again from there)" type="failed">workspace.verify failed, exit code 1
(the work is on branch looppool/20261225-090707-281d8/pool-b-fc152375; `looppool resume` tries again from there)</error>
      <system-out>1. work (0s) pass -&gt; complete
failed: workspace.verify failed, exit code 1
(the work is on branch looppool/20261225-090707-281d8/pool-b-fc152375; `looppool resume` tries again from there)</system-out>
    </testcase>
  </testsuite>
</testsuites>
