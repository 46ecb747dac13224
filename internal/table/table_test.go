package table

import "testing"

type value struct{ entry Entry[int, value] }

func fill(table *Table[int, value], keys int, hash func(int) uint64) []value {
	values := make([]value, keys)
	for key := range values {
		table.Add(&values[key].entry, key, hash(key), &values[key])
	}
	return values
}

func TestAKeyIsFoundFromItsAdditionUntilItsRemoval(t *testing.T) {
	for name, hash := range map[string]func(int) uint64{
		"good hashes":      NewHasher[int]().Hash,
		"colliding hashes": func(key int) uint64 { return uint64(key % 3) },
	} {
		t.Run(name, func(t *testing.T) {
			var table Table[int, value]
			if table.Get(0, hash(0)) != nil {
				t.Error("an empty table has a value")
			}
			values := fill(&table, 300, hash)
			for key := 0; key < len(values); key += 2 {
				table.Remove(&values[key].entry)
			}
			for key := range values {
				v, kept := &values[key], key%2 == 1
				got := table.Get(key, hash(key))
				if kept && got != v || !kept && got != nil {
					t.Errorf("key %d has the wrong value", key)
				}
				if v.entry.Linked() != kept || v.entry.Hash() != hash(key) {
					t.Errorf("key %d: linked = %t, hash = %d", key, v.entry.Linked(), v.entry.Hash())
				}
			}
		})
	}
}

func TestAnEmptiedTableGivesItsBucketsBack(t *testing.T) {
	var table Table[int, value]
	hash := NewHasher[int]().Hash
	values := fill(&table, 8*keptBuckets, hash)
	for key := 1; key < len(values); key++ {
		table.Remove(&values[key].entry)
	}
	if len(table.buckets) > keptBuckets {
		t.Errorf("%d buckets are left", len(table.buckets))
	}
	if table.Get(0, hash(0)) != &values[0] {
		t.Error("the last key is lost")
	}
}

func TestATableInUseKeepsBoundedSparesAndReturnsEachOnce(t *testing.T) {
	var table Table[int, value]
	values := fill(&table, maxSpares+10, NewHasher[int]().Hash)
	for key := 1; key < len(values); key++ {
		table.Remove(&values[key].entry)
		table.Recycle(&values[key].entry, &values[key])
	}
	seen := make(map[*value]bool)
	for v := table.Spare(); v != nil; v = table.Spare() {
		if seen[v] || v.entry.Linked() {
			t.Fatal("a spare is in use")
		}
		seen[v] = true
	}
	if len(seen) != maxSpares {
		t.Errorf("%d spares, want %d", len(seen), maxSpares)
	}
}
