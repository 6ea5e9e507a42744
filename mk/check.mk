# Before Kiln is installed, `kubectl kiln check` tries the chart's agent. So the plugin holds it.

$(BUILD)/gen/agent_daemon_set.inc: manifests/kiln.yaml
	@mkdir -p $(@D)
	@sed -n '/^kind: DaemonSet/,/^---/p' $< | sed -e 's/[\\"]/\\&/g' -e 's/.*/"&\\n"/' >$@

$(BUILD)/obj/cli/diagnose/agent_template.o: $(BUILD)/gen/agent_daemon_set.inc
