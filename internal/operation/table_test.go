package operation

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func get(table *Table, target string) *Operation { return table.HTTP("GET", target) }

func TestCallsThatDifferOnlyInIdsAreOneOperation(t *testing.T) {
	var table Table
	for _, same := range [][]string{
		{"/orders/1", "/orders/22?page=2", "/orders/7/", "//orders/9", "/orders/550e8400-e29b-41d4-a716-446655440000", "/orders/deadbeefcafe", "/orders/A1B2", "/orders/*"},
		{"/users/ann@example.com/cart", "/users/%C3%A9/cart", "/users/u_81x9/cart", "/users/XKCDQWERTY/cart"},
		{"/a/b/c/d/e/f/g/h/one", "/a/b/c/d/e/f/g/h/two"},
		{"/", "", "?x"},
	} {
		for _, target := range same {
			if get(&table, target) != get(&table, same[0]) {
				t.Errorf("%q is not the operation of %q", target, same[0])
			}
		}
	}
	seen := map[*Operation]string{table.HTTP("POST", "/orders"): "POST /orders"}
	for _, target := range []string{"/", "/orders", "/orders/1", "/orders/1/items", "/orders/export", "/v1/orders", "/v2/orders", "/getPrice", "/oauth2/token", "/index.html"} {
		if other, taken := seen[get(&table, target)]; taken {
			t.Errorf("%q is the operation of %q", target, other)
		}
		seen[get(&table, target)] = target
	}
}

func TestANameShowsNothingThatCouldBeAUsersData(t *testing.T) {
	for want, targets := range map[string][]string{
		"GET /":                      {"/"},
		"GET /report":                {"/report?user=ann"},
		"GET /api/v1/orders/*":       {"/api/v1/orders/17"},
		"GET /users/*":               {"/users/ann", "/users/ann"},
		"GET /shop/*/*/*":            {"/shop/users/ann/cart"},
		"GET /orders/*/*":            {"/orders/17/ann", "/orders/17/ann"},
		"GET /orders/*/items":        {"/orders/17/items", "/orders/18/items"},
		"GET /orders/*/items/*":      {"/orders/17/items/ann", "/orders/18/items/ann"},
		"GET /*":                     {"/ann@example.com"},
		"GET /apis/v2beta1/reports":  {"/apis/v2beta1/reports"},
		"GET /v1/*":                  {"/v1/sk_live_4eC39HqLyjWDarjtT1zdp7dc"},
		"GET /.well-known/*":         {"/.well-known/openid-configuration"},
		"GET /*/*":                   {"/\x00\n/\xff"},
		"GET /internal/reports/*/*":  {"/internal/reports/v1/api"},
		"GET /rest/v3/customers/*/*": {"/rest/v3/customers/5/v1"},
	} {
		var table Table
		for _, target := range targets {
			get(&table, target)
		}
		if op := get(&table, targets[0]); op.Name() != want || op.Label() != "" {
			t.Errorf("%q is named %q and labelled %q, want %q and no label", targets[0], op.Name(), op.Label(), want)
		}
	}
	if name := new(Table).HTTP("ann", "/x").Name(); name != "* /x" {
		t.Errorf("an unknown method gives %q", name)
	}
}

// word returns a different word for each n.
func word(n int) string { return fmt.Sprintf("word%c%c%c", 'g'+n%20, 'g'+n/20%20, 'g'+n/400%20) }

func TestAPositionThatTakesManyWordsIsBlanked(t *testing.T) {
	var table Table
	first := get(&table, "/"+word(0))
	for n := range 1000 {
		get(&table, "/"+word(n))
	}
	if get(&table, "/"+word(500)) != get(&table, "/"+word(999)) || get(&table, "/"+word(0)) != first {
		t.Error("want late words to share an operation, and early ones to keep theirs")
	}
	if first.Name() != "GET /*" {
		t.Errorf("one of many words is shown in %q", first.Name())
	}
}

func TestATableIsBoundedAndForgetsWhatIsNoLongerCalled(t *testing.T) {
	for name, find := range map[string]func(*Table, int) *Operation{
		"paths":   func(table *Table, n int) *Operation { return get(table, "/"+word(n%50)+"/"+word(n/50)) },
		"methods": func(table *Table, n int) *Operation { return table.GRPC("/shop.Catalog/" + word(n)) },
	} {
		synctest.Test(t, func(t *testing.T) {
			var table Table
			all := map[*Operation]bool{}
			for n := range 2000 {
				all[find(&table, n)] = true
			}
			kept := find(&table, 0)
			if len(all) != MaxOperations+1 || find(&table, 1999).Name() != Overflow {
				t.Errorf("%s: %d operations, the last named %q", name, len(all), find(&table, 1999).Name())
			}
			time.Sleep(forgetAfter)
			if find(&table, 1999).Name() == Overflow || find(&table, 0) != kept {
				t.Errorf("%s: want room for a new operation, and one in use kept", name)
			}
		})
	}
}

func TestOnlyAWellFormedGRPCMethodIsALabel(t *testing.T) {
	var table Table
	for path, want := range map[string]string{
		"/shop.v1.Catalog/GetItem": "/shop.v1.Catalog/GetItem", "/Greeter/Say_2": "/Greeter/Say_2",
		"/users/ann@example.com": "", "/a/b/c": "", "/a": "", "": "", "/orders/17": "", "/a/" + strings.Repeat("b", maxMethod): "",
	} {
		if got := table.GRPC(path).Label(); got != want {
			t.Errorf("%q is labelled %q", path, got)
		}
	}
}

func TestAMethodIsUnaryOnlyIfItAlwaysWasAndPromptly(t *testing.T) {
	for name, test := range map[string]struct {
		calls int
		then  func(*Operation)
		unary bool
	}{
		"too few calls": {unaryAfter - 1, func(*Operation) {}, false},
		"enough":        {unaryAfter, func(*Operation) {}, true},
		"one stream":    {100, (*Operation).SawStream, false},
		"one slow call": {100, func(o *Operation) { o.SawUnary(slowestUnary + 1) }, false},
	} {
		op := Named("")
		for range test.calls {
			op.SawUnary(time.Millisecond)
		}
		test.then(op)
		if op.Unary() != test.unary {
			t.Errorf("%s: unary is %v", name, op.Unary())
		}
	}
}

func FuzzANameIsShortPlainAndStable(f *testing.F) {
	for _, seed := range []string{"/", "/a/1/b?c", "//..//%00", "*", "/api/v1.2/x", "/\xff/v", "/pkg.Service/Method"} {
		f.Add("GET", seed, "/a/2/b")
	}
	f.Fuzz(func(t *testing.T, method, target, other string) {
		var table Table
		for _, find := range []func(string) *Operation{func(s string) *Operation { return table.HTTP(method, s) }, table.GRPC} {
			op := find(target)
			find(other)
			odd := func(r rune) bool {
				return r > '~' || !isLetter(byte(r)) && !isDigit(byte(r)) && !strings.ContainsRune(" /*-_.", r)
			}
			if name := op.Name(); find(target) != op || len(name) > 10+maxDepth*(maxWord+1) || strings.ContainsFunc(name, odd) {
				t.Errorf("%q %q is named %q", method, target, name)
			}
		}
	})
}

func BenchmarkHTTP(b *testing.B) {
	var table Table
	for b.Loop() {
		get(&table, "/api/v1/orders/550e8400-e29b-41d4-a716-446655440000/items?page=2")
	}
}
