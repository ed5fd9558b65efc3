package npu

// The names under which npuguard itself isolates a chip until a person releases it. Any other name is a person's.
const (
	WhoOverflow = "npuguard" // the chip has more faults than can be followed
	WhoAdoption = "adoption" // the chip was listed, with a reason that cannot be read
)

// ByPerson reports whether the name in a reason is a person's.
func ByPerson(who string) bool { return who != "" && who != WhoOverflow && who != WhoAdoption }
