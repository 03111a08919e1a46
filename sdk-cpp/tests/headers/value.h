#define VALUE 300
