<?xml version="1.0" encoding="utf-8"?>
<testsuites name="looppool">
  <testsuite name="fix" timestamp="2026-12-25T13:05:15" time="0.312" tests="1" failures="0" errors="1" skipped="0">
    <properties>
      <property name="run" value="20261225-130515-3403d" />
      <property name="outcome" value="interrupted" />
    </properties>
    <testcase classname="fix" name="fix" time="0.243">
      <properties>
        <property name="outcome" value="interrupted" />
        <property name="path" value="fixer check" />
        <property name="cost_usd" value="0.01" />
        <property name="tokens" value="1000" />
        <property name="unpriced_spawns" value="1" />
      </properties>
      <error message="interrupted: the runner died" type="interrupted">the runner died</error>
      <system-out>1. fixer (0.1s, $0.01) next -&gt; check
2. check (0s) fail -&gt; fixer
3. fixer (0s, cost unknown) no result
interrupted: the runner died</system-out>
    </testcase>
  </testsuite>
</testsuites>
