# Moorage's mutation for a flavor or a component, from tables that are worked out beforehand.
package system

pod := input.request.object

wanted := data.flavors[name] if {
	name := pod.metadata.labels["moorage.dev/flavor"]
} else := data.components[input.request.namespace][name] if {
	owner := pod.metadata.ownerReferences[0]
	name := trim_suffix(owner.name, concat("", ["-", pod.metadata.labels["pod-template-hash"]]))
}

merged(path, own, added) := [{"op": "add", "path": path, "value": object.union(own, added)}] if {
	count(added) > 0
} else := []

scheduler := [{"op": "add", "path": "/spec/schedulerName", "value": wanted.schedulerName}] if {
	pod.spec.schedulerName == "default-scheduler"
} else := []

tolerations := [{"op": "add", "path": "/spec/tolerations/-", "value": each} |
	some each in wanted.tolerations
	not each in pod.spec.tolerations
]

operations := array.flatten([
	merged("/metadata/labels", pod.metadata.labels, wanted.labels),
	merged("/metadata/annotations", object.get(pod.metadata, "annotations", {}), wanted.annotations),
	merged("/spec/nodeSelector", object.get(pod.spec, "nodeSelector", {}), wanted.nodeSelector),
	scheduler,
	tolerations,
])

main := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": {
		"uid": input.request.uid,
		"allowed": true,
		"patchType": "JSONPatch",
		"patch": base64.encode(json.marshal(operations)),
	},
}
