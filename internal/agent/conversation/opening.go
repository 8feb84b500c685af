package conversation

// openingSize is enough bytes to tell the protocols apart.
const openingSize = 8

// opening collects the first bytes of the side that speaks first.
type opening struct {
	bytes []byte
	from  Side
	over  bool
}

// recognise takes the next bytes. Once it has enough it returns their protocol, if that
// is known, and all the bytes so far.
func (o *opening) recognise(from Side, p []byte) (protocol, []byte) {
	if len(o.bytes) > 0 {
		if from != o.from {
			o.over = true
			return nil, p
		}
		p = append(o.bytes, p...)
	}
	if len(p) < openingSize {
		o.bytes = append([]byte(nil), p...)
		o.from = from
		return nil, nil
	}
	*o = opening{over: true}
	switch {
	case from == Server && beginsMySQL(p):
		return &mysql{}, p
	case from == Client && beginsPostgres(p):
		return &postgres{}, p
	case from == Client && beginsRedis(p):
		return &redis{}, p
	}
	return nil, p
}

// beginsTLS reports whether p starts a ClientHello (RFC 8446, sections 4 and 5.1).
func beginsTLS(p []byte) bool {
	const handshake, clientHello = 22, 1
	return len(p) > 5 && p[0] == handshake && p[1] == 3 && p[2] <= 4 && p[5] == clientHello
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }
