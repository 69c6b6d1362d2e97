<?xml version="1.0"?>
<opsa-mef>
  <define-fault-tree name="Cooling">
    <define-gate name="Top">
      <label>No cooling</label>
      <or>
        <and><gate name="Pumps"/><house-event name="Running"/></and>
        <basic-event name="Power"/>
      </or>
    </define-gate>
    <define-gate name="Pumps">
      <atleast min="2"><event name="A"/><event name="B"/><not><event name="C"/></not></atleast>
    </define-gate>
  </define-fault-tree>
  <model-data>
    <define-house-event name="Running"><constant value="true"/></define-house-event>
    <define-parameter name="rate"><float value="1e-3"/></define-parameter>
    <define-basic-event name="A"><float value="0.1"/></define-basic-event>
    <define-basic-event name="B"><float value="0.2"/></define-basic-event>
    <define-basic-event name="C"><float value="0.7"/></define-basic-event>
    <define-basic-event name="Power">
      <exponential><parameter name="rate"/><int value="10"/></exponential>
    </define-basic-event>
  </model-data>
</opsa-mef>
