package broker

// Text returns a property or annotation that is a string, or bytes as Kafka clients
// send it. Any other value gives "".
func Text(value any) string {
	if bytes, ok := value.([]byte); ok {
		return string(bytes)
	}
	text, _ := value.(string)
	return text
}
