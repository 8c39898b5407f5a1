package jobs

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// payloadField is a struct field as encoding/json sees it.
type payloadField struct {
	name   string
	target reflect.Type // with the "string" option, that of its JSON: a string for a number, and else nil
}

var payloadFieldsByType sync.Map // reflect.Type to []payloadField

// memberType returns the type that encoding/json decodes container's member key into, and
// whether container has such a member.
func memberType(container reflect.Type, key string) (member reflect.Type, known bool) {
	if container.Kind() != reflect.Struct {
		return container.Elem(), true
	}
	cached, ok := payloadFieldsByType.Load(container)
	if !ok {
		cached, _ = payloadFieldsByType.LoadOrStore(container, listPayloadFields(container))
	}
	fields, _ := cached.([]payloadField)
	i := slices.IndexFunc(fields, func(f payloadField) bool { return f.name == key })
	if i < 0 {
		i = slices.IndexFunc(fields, func(f payloadField) bool { return strings.EqualFold(f.name, key) })
	}
	if i < 0 {
		return nil, false
	}
	return fields[i].target, true
}

// listPayloadFields returns a struct's fields and those it embeds, in the order in which they
// win a shared name: shallow before deep, then tagged before untagged.
func listPayloadFields(root reflect.Type) []payloadField {
	var fields []payloadField
	seen := map[reflect.Type]bool{root: true}
	for level := []reflect.Type{root}; len(level) > 0; {
		var deeper []reflect.Type
		var untagged []payloadField
		for _, owner := range level {
			for field := range owner.Fields() {
				tag := field.Tag.Get("json")
				name, options, _ := strings.Cut(tag, ",")
				target := field.Type
				if target.Kind() == reflect.Pointer {
					target = target.Elem()
				}
				embedsStruct := field.Anonymous && target.Kind() == reflect.Struct
				if tag == "-" || !field.IsExported() && !embedsStruct {
					continue
				}
				if embedsStruct && name == "" {
					if !seen[target] {
						seen[target] = true
						deeper = append(deeper, target)
					}
					continue
				}
				entry := payloadField{name: cmp.Or(name, field.Name), target: target}
				if slices.Contains(strings.Split(options, ","), "string") && !isPlainContainer(target) {
					if entry.target = nil; isNumeric(target) {
						entry.target = reflect.TypeFor[string]()
					}
				}
				if name == "" {
					untagged = append(untagged, entry)
				} else {
					fields = append(fields, entry)
				}
			}
		}
		fields, level = append(fields, untagged...), deeper
	}
	return fields
}
