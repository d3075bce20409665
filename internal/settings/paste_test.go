package settings

import (
	"strings"
	"testing"
)

func TestAPastedConnectionStringEqualsACleanOne(t *testing.T) {
	const tidy = "Endpoint=sb://shop.example/;SharedAccessKeyName=listen;SharedAccessKey=c2Vj+cmV0/a2V5="
	for name, given := range map[string]string{
		"double quotes":             `"` + tidy + `"`,
		"single quotes":             `'` + tidy + `'`,
		"typographic quotes":        "“" + tidy + "”",
		"quotes within quotes":      `"'` + tidy + `'"`,
		"BOM":                       "\uFEFF" + tidy,
		"BOM, quotes and CRLF":      "\uFEFF\"" + tidy + "\"\r\n",
		"semicolon after the quote": `"` + tidy + `";`,
		"a line of an env file":     "EVENTHUB_CONNECTION_STRING=" + tidy,
		"a shell's export":          "export HUB='" + tidy + "'\n",
		"a variable named as a key": "ENDPOINT=" + tidy,
		"PowerShell":                `$env:Hub = "` + tidy + `";`,
		"cmd.exe":                   `set "HUB=` + tidy + `"`,
		"YAML":                      "  connectionString: " + tidy,
		"JSON":                      `"ConnectionStrings:Hub": "` + tidy + `",`,
		"backticks":                 "`" + tidy + "`",
		"a code fence":              "```text\n" + tidy + "\n```",
		"an export in backticks":    "`export HUB=\"" + tidy + "\"`",
		"zero-width characters":     "\u200B" + strings.NewReplacer(";", ";\u200B", "+", "\u2060+\u00AD").Replace(tidy) + "\u200E",
	} {
		if got := Clean("connection-string", given); got != tidy {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
