package affinity

import (
	"strings"
	"testing"
)

func TestTheEightWords(t *testing.T) {
	want := "on=RESOURCE/REQUIRED not-on=RESOURCE/REQUIRED_ANTI prefer-on=RESOURCE/PREFERRED prefer-not-on=RESOURCE/PREFERRED_ANTI " +
		"with=INSTANCE/REQUIRED not-with=INSTANCE/REQUIRED_ANTI prefer-with=INSTANCE/PREFERRED prefer-not-with=INSTANCE/PREFERRED_ANTI"
	var got []string
	for _, word := range Words() {
		rule, err := ParseRule(word, "k")
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, rule.Word()+"="+string(rule.Kind)+"/"+string(rule.Type))
	}
	if strings.Join(got, " ") != want {
		t.Errorf("got %s", got)
	}
}

func TestScopes(t *testing.T) {
	for text, want := range map[string]string{"app:db  @rack ": "not-with app=db @rack", "app=db @node": "not-with app=db"} {
		if rule, err := ParseRule("not-with", text); err != nil || rule.String() != want {
			t.Errorf("%s: got %s, %v", text, rule, err)
		}
	}
}

func TestRulesThatAreRefused(t *testing.T) {
	parse := func(word, text string) error { _, err := ParseRule(word, text); return err }
	check := func(o Operator) error { return Selector{o}.Check(Resource) }
	k := Selector{{Op: Exists, Key: "k"}}
	for want, err := range map[string]error{
		`did you mean "not-with"?`:       parse("not_with", "k"),
		"it has no scope":                parse("on", "k @rack"),
		"expected a scope":               parse("with", "k @"),
		"comes last":                     parse("with", "k @rack, j"),
		"labels have no order":           parse("with", "k>1"),
		"neither a number nor a version": parse("on", "k>fast"),
		"the limit is 64":                parse("on", strings.Repeat("k, ", 64)+"k"),
		"the limit is 1024":              parse("on", "k="+strings.Repeat("v", 1025)),
		"control character":              parse("on", "k=\"\x1b\""),
		"is not a kind":                  Rule{Type: Required, Selector: k}.Check(),
		"is not a type":                  Rule{Kind: Resource, Selector: k}.Check(),
		"only a not-with rule":           Rule{Kind: Instance, Type: PreferredAnti, Selector: k, Mutual: true}.Check(),
		"there is no operator":           Rule{Kind: Resource, Type: Required}.Check(),
		"takes no values":                check(Operator{Exists, "k", []string{"v"}}),
		"has no value":                   check(Operator{NotIn, "k", nil}),
		"give exactly one":               check(Operator{GT, "k", []string{"1", "2"}}),
		`did you mean "LABEL_EXISTS"?`:   check(Operator{"LABEL_EXIST", "k", nil}),
		"the name is empty":              check(Operator{Op: Exists}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %s", err, want)
		}
	}
}
