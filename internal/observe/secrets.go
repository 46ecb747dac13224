package observe

import "strings"

// WithoutSecrets takes the password, the query and the fragment out of any URL in s, since a key or a label may be
// one, or have a part of one.
func WithoutSecrets(s string) string {
	if !strings.ContainsAny(s, "@?#") {
		return s
	}
	var out strings.Builder
	for {
		end := strings.IndexAny(s, " \n")
		if end < 0 {
			return out.String() + withoutQuery(withoutUser(s))
		}
		out.WriteString(withoutQuery(withoutUser(s[:end])))
		out.WriteByte(s[end])
		s = s[end+1:]
	}
}

func withoutUser(word string) string {
	if i := max(strings.LastIndex(word, "@tcp("), strings.LastIndex(word, "@unix(")); i >= 0 { // as MySQL's driver has it
		word = word[i+1:]
	}
	parts := strings.Split(word, "//")
	for i := 1; i < len(parts); i++ {
		authority, _, _ := strings.Cut(parts[i], "/")
		parts[i] = parts[i][strings.LastIndex(authority, "@")+1:]
	}
	return strings.Join(parts, "//")
}

// withoutQuery spares such a word as "why?" or "owner/repo#12".
func withoutQuery(word string) string {
	i := strings.IndexAny(word, "?#")
	if i < 0 {
		return word
	}
	head := word[:i]
	isURL := strings.Contains(head, "//") || strings.HasPrefix(head, "/") || word[i] == '?' && strings.Contains(head, "/")
	if isURL || strings.Contains(word[i:], "=") {
		return head
	}
	return word
}
